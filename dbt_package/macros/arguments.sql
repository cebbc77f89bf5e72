{# A test's arguments as a function's named parameters, each after a comma. #}
{% macro arguments(given) -%}
    {%- for name, value in given.items() if value is not none and value != [] -%}
        , {{ adapter.quote(name) }} => {{ oddduck.literal(value) }}
    {%- endfor -%}
{%- endmacro %}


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
