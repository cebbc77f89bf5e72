{# Fails on the periods that `period_outliers` flags, among the `last` few: a past incident must not fail every later run.
   Warns of what it could not judge. Other arguments are passed on. #}
{% test no_period_outliers(model, column_name=none, last=1, fail_on=none) %}

{{ config(error_if=oddduck.error_if(fail_on)) }}

with rows_to_test as (select * from {{ model }}),
oddduck_periods as (
    select *
    from period_outliers('rows_to_test' {{- oddduck.arguments(kwargs, column_name) }})
    qualify dense_rank() over (order by period desc) <= {{ last | int }}
),
oddduck_failures as (
    select * from oddduck_periods where is_outlier or outlier_severity = 'note'
    {% if not kwargs.get('until') %}
    union all by name
    select
        max(period) as period, false as is_outlier, 'note' as outlier_severity,
        coalesce('No rows have come since ' || max(period), 'No row has a time')
            || '. Give until, so that an absent load fails this test.' as outlier_reason
    from oddduck_periods
    having coalesce(max(period) + ('2 ' || {{ oddduck.literal(kwargs.get('every') or 'day') }})::interval < localtimestamp, true)
    {% endif %}
),
oddduck_findings as (
    select outlier_severity as severity, outlier_reason as summary, [detail.finding for detail in outlier_details] as keys
    from oddduck_failures
)
select * from oddduck_failures

{% endtest %}
