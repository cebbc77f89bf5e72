{# Fails on the rows that `outliers` flags. Every argument, such as `accept` or `per`, is passed on to it. #}
{% test no_outliers(model) %}

with rows_to_test as (select * from {{ model }})

select
    list_sort(list_distinct([detail.finding for detail in outlier_details]), 'ASC') as outlier_findings,
    *
from outliers('rows_to_test' {{- oddduck.arguments(kwargs) }})
where is_outlier

{% endtest %}
