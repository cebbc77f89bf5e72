{# A test's arguments as a function's named parameters, each after a comma. A test under a column judges that column. #}
{% macro arguments(given, column_name=none) -%}
    {%- set others = given.get('columns') or [] -%}
    {%- set own = {'columns': [column_name.strip('"')] + ([others] if others is string else others)} if column_name else {} -%}
    {%- for name, value in dict(given, **own).items() if value is not none and value != [] -%}
        , {{ adapter.quote(name) }} => {{ oddduck.argument(name, value) }}
    {%- endfor -%}
{%- endmacro %}


{# A time is a date or a SQL expression. A number arrives as text from env_var, and from YAML if it is written 1e-3. #}
{% macro argument(name, value) -%}
    {%- if value is string and name in ('until', 'since', 'skip') and not modules.re.fullmatch('\\d{4}-\\d\\d-[-+\\d:.TZ ]+', value) -%}
        {{ value }}
    {%- elif value is string and name in ('contamination', 'top', 'explain', 'seed') -%}
        cast({{ oddduck.literal(value) }} as {{ 'double' if name == 'contamination' else 'bigint' }})
    {%- else -%}
        {{ oddduck.literal(oddduck.finding_keys(value) if name == 'accept' else value) }}
    {%- endif -%}
{%- endmacro %}


{# A key has a colon, so without quotes YAML takes it for a mapping. #}
{% macro finding_keys(given) %}
    {% set keys = [] %}
    {% for each in ([given] if given is string or given is mapping else given) %}
        {% do keys.extend(each.items() | map('join', ': ') if each is mapping else [each]) %}
    {% endfor %}
    {{ return(keys) }}
{% endmacro %}


{# A value from YAML as SQL. #}
{% macro literal(value) -%}
    {%- if value is boolean or value is number -%}
        {{ value }}
    {%- elif value is mapping -%}
        { {%- for key, each in value.items() -%}
            {{ oddduck.literal(key | string) }}: {{ oddduck.literal(each) }}{{ ', ' if not loop.last }}
        {%- endfor -%} }
    {%- elif value is iterable and value is not string -%}
        [ {%- for each in value -%}
            {{ oddduck.literal(each) }}{{ ', ' if not loop.last }}
        {%- endfor -%} ]
    {%- else -%}
        '{{ value | string | replace("'", "''") }}'
    {%- endif -%}
{%- endmacro %}
