-- A table, so that tools without oddduck can read the scores. The function takes a name, hence the CTE.
{{ config(materialized='table') }}

with orders_to_score as (select * from {{ ref('orders') }})

select * from outliers('orders_to_score')
