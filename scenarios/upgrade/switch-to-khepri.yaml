name: switch-to-khepri
question: Can a cluster be switched from Mnesia to Khepri under load?
description: >-
  An upgraded cluster stays on Mnesia until the khepri_db feature flag is enabled.
when: { rabbitmq: ">=4.0" }
cluster: { metadataStore: mnesia }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, --opt-in, khepri_db] }
  - expect: { cluster: whole, metadataStore: khepri }
  - expect: { available: [orders, legacy, events] }
outcome:
  orders: { confirmed: all }
  legacy: { confirmed: all }
  events: { confirmed: all }
