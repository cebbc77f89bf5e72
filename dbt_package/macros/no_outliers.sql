{# Fails on the rows that `outliers` flags, or `score_outliers` if there is a `stored_model`. Other arguments are passed on. #}
{% test no_outliers(model, column_name=none, stored_model=none, fail_on=none) %}

{% if fail_on %}{{ config(error_if=oddduck.error_if(fail_on)) }}{% endif %}
{# A stored model has chosen its columns, so a test under a column keeps what is found in that one. #}
{% set parameters = (", model => 'oddduck_model'" if stored_model else '') ~ oddduck.arguments(kwargs, not stored_model and column_name) %}
{% set own = oddduck.literal(column_name.strip('"') | lower) if stored_model and column_name %}

with rows_to_test as (select * from {{ model }}),
{% if stored_model %}oddduck_model as (select * from {{ stored_model }}),{% endif %}
oddduck_failures as (
    select
        list_sort(list_distinct([detail.finding for detail in outlier_details]), 'ASC') as outlier_findings,
        *
    from {{ 'score_outliers' if stored_model else 'outliers' }}('rows_to_test' {{- parameters }})
    where is_outlier {% if own %}and {{ own }} in [lower(name) for name in outlier_columns]{% endif %}
),
oddduck_findings as (
    select severity, summary, accept_keys as keys
    from outlier_findings('rows_to_test' {{- parameters }})
    {% if own %}where {{ own }} in [lower(name) for name in "columns"]{% endif %}
)
select * from oddduck_failures

{% endtest %}
