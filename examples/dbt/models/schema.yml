models:
  - name: orders
    data_tests:
      - oddduck.no_outliers:
          name: orders_are_usual
          arguments:
            exclude: [order_id]
            roles: {product: category}
            accept:
              - placeholder: quantity = -999
          config:
            store_failures: true
  - name: visits
    data_tests:
      - oddduck.no_period_outliers:
          name: todays_visits_are_usual
          arguments:
            until: current_date
          config:
            store_failures: true
  - name: scored_orders
    description: Each order with its score, its rank and, if it is odd, the reason.
