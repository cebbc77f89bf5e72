{# Fails on what `outlier_changes` finds between the model and the relation `old`. Other arguments are passed on. #}
{% test no_outlier_changes(model, old, column_name=none, fail_on=none) %}

{% if fail_on %}{{ config(error_if=oddduck.error_if(fail_on, severity='severity')) }}{% endif %}

with rows_to_test as (select * from {{ model }}),
oddduck_old as (select * from {{ old }}),
oddduck_failures as (
    select * from outlier_changes('rows_to_test', 'oddduck_old' {{- oddduck.arguments(kwargs, column_name) }})
),
oddduck_findings as (select severity, summary, [finding] as keys from oddduck_failures)
select * from oddduck_failures

{% endtest %}
