name: five-members
question: How many deaths do five members survive, and do five nodes make a queue five members?
description: >-
  Five members survive two deaths and not three. A queue gets three members unless it asks for more, whatever the size
  of the cluster, and two deaths among those stop it.
cluster: { nodes: 5 }
queues:
  five: { type: quorum, members: 5 }
  by-default: { type: quorum }
  three: { type: quorum, members: [n1, n2, n3] }
steps:
  - expect: { members: five, are: 5 }
  - expect: { members: by-default, are: 3 }
  - publish: { to: [five, three], rate: 200 }
  - sleep: 1s
  - kill: [n1, n2]
  - expect: { newLeader: five, within: 10s }
  - expect: { available: five, within: 10s }
  - expect: { unavailable: three, for: 2s }
  - kill: { follower: five }
  - expect: { unavailable: five, for: 3s }
  - start: down
  - expect: { available: [five, three], within: 120s }
outcome:
  five: { lost: none, order: kept }
  three: { lost: none, order: kept }
  by-default: { lost: any }
