-- A new batch, made from the old orders. With --vars '{factor: 100}', its prices are in cents.
{{ config(materialized='table') }}

select * replace (order_id + 1000 as order_id, unit_price * {{ var('factor', 1) }} as unit_price)
from {{ ref('orders') }}
where quantity > 0 and order_id > 300
