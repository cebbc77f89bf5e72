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
            fail_on: error
          config:
            store_failures: true
  - name: visits
    data_tests:
      - oddduck.no_period_outliers:
          name: todays_visits_are_usual
          arguments:
            until: current_date
            fail_on: error
          config:
            store_failures: true
  - name: new_orders
    data_tests:
      - oddduck.no_outliers:
          name: new_orders_fit_history
          arguments:
            stored_model: ref('orders_model')
            fail_on: error
      - oddduck.no_outlier_changes:
          name: new_orders_are_like_the_old
          arguments:
            old: ref('orders')
            fail_on: error
  - name: scored_orders
    description: Each order with its score, its rank and, if it is odd, the reason.
