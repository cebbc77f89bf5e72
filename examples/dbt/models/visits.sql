-- Made-up visits, up to today. With --vars '{late: true}', today's load is absent; with '{quiet: true}', it is a third smaller.
{{ config(materialized='table') }}

select current_date - days_ago::int as visited_on, ['home', 'shop', 'help'][1 + (hash(days_ago, visit) % 3)::int] as page
from range({{ 1 if var('late', false) else 0 }}, 60) as days(days_ago), range(220) as visits(visit)
where visit < 200 + hash(days_ago) % 20 {% if var('quiet', false) %} and (days_ago > 0 or visit < 140) {% endif %}
