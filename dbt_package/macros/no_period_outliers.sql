{# Fails on the periods that `period_outliers` flags, among the `last` few: a past incident must not fail every later run.
   `until` is a SQL expression. Every other argument is passed on as it is. #}
{% test no_period_outliers(model, last=1, until=none) %}

with rows_to_test as (select * from {{ model }})

select *
from period_outliers('rows_to_test' {{- ', until => ' ~ until if until }} {{- oddduck.arguments(kwargs) }})
qualify is_outlier and dense_rank() over (order by period desc) <= {{ last | int }}

{% endtest %}
