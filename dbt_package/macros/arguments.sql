{# A test's arguments as a function's named parameters, each after a comma. #}
{% macro arguments(given) -%}
    {%- for name, value in given.items() if value is not none and value != [] -%}
        , {{ adapter.quote(name) }} => {{ oddduck.literal(oddduck.finding_keys(value) if name == 'accept' else value) }}
    {%- endfor -%}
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
