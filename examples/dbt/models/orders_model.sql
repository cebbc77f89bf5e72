-- What is usual for an order, learned from history.
{{ config(materialized='table') }}

with history as (select * from {{ ref('orders') }})

select * from fit_outliers('history', exclude => ['order_id'])
