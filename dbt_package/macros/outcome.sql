{# dbt's `error_if`: which of a test's rows fail it. The others only warn. #}
{% macro error_if(fail_on, is_flagged='is_outlier', severity='outlier_severity') %}
    {% if fail_on not in (none, 'error') %}
        {{ exceptions.raise_compiler_error("fail_on must be 'error' or left out, not '" ~ fail_on ~ "'.") }}
    {% endif %}
    {{ return('!= 0 and bool_or(' ~ (severity ~ " = 'error'" if fail_on else is_flagged) ~ ')') }}
{% endmacro %}


{# After a run, says what each of our tests has found, as YAML to paste under `accept`.
   Each has a CTE for this, which only a test that did not pass pays for. #}
{% macro print_findings(results) %}
    {% for result in results if result.status in ('fail', 'warn') %}
        {% set ctes, ending, _ = (result.node.compiled_code or '').rpartition('select * from oddduck_failures') %}
        {% if ending %}
            {% set lines = [result.node.name ~ ' found this. Mend the data, or add the keys to accept:'] %}
            {% for severity, summary, keys in run_query(ctes ~ 'select severity, summary, to_json(keys) from oddduck_findings') %}
                {% do lines.append('  # ' ~ severity ~ ': ' ~ modules.re.sub('[\\x00-\\x1f\\x7f-\\x9f\\u2028\\u2029]', ' ', summary)) %}
                {% for key in fromjson(keys or '[]') %}
                    {# dbt would run a key's braces as Jinja once it is pasted. #}
                    {% do lines.append('  - ' ~ tojson(key.replace('{', "{{ '{' }}"))) %}
                {% endfor %}
            {% endfor %}
            {{ log(lines | join('\n'), info=true) }}
        {% endif %}
    {% endfor %}
    {{ return('') }}
{% endmacro %}
