-- Made-up orders, of which three are known to lack a quantity. With
-- --vars '{typo: true}', order 77 has its price in cents.
{{ config(materialized='table') }}

select
    order_id,
    product,
    if(order_id % 200 = 9, -999, 1 + order_id * 7 % 5) as quantity,
    (list_price + order_id * 37 % 101 / 100)
        {% if var('typo', false) %} * if(order_id = 77, 100, 1) {% endif %} as unit_price
from range(1, 601) as orders(order_id)
join (values (0, 'tea', 4), (1, 'kettle', 30), (2, 'mug', 9)) as products(number, product, list_price)
    on number = order_id % 3
