-- Fails on the rows of a model that oddduck flags.
{% test no_outliers(model, exclude=none, per=none) %}

with rows_to_test as (select * from {{ model }})

select *
from outliers(
    'rows_to_test'
    {%- for parameter, names in [('exclude', exclude), ('per', per)] if names %},
    {{ parameter }} => [{% for name in names %}'{{ name | replace("'", "''") }}'{{ ', ' if not loop.last }}{% endfor %}]
    {%- endfor %}
)
where is_outlier

{% endtest %}
