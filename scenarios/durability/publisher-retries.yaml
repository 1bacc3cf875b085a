name: publisher-retries
question: Does retrying an unanswered publish make duplicates, and does de-duplicating by id cure them?
description: >-
  The broker freezes for longer than the publishers wait, so they send again what it already has. One consumer applies
  everything it gets. The other remembers the ids it has applied, and acks a repeat without applying it.
cluster: { nodes: 1 }
queues:
  plain: { type: quorum }
  deduplicated: { type: quorum }
steps:
  - consume: { from: plain }
  - consume: { from: deduplicated, dedupe: true }
  - publish: { to: [plain, deduplicated], rate: 100, retry: 500ms }
    as: publishers
  - sleep: 500ms
  - pause: n1
  - sleep: 1500ms
  - resume: n1
  - expect: { available: [plain, deduplicated] }
  - end: publishers
  - expect: { depth: [plain, deduplicated], is: 0 }
outcome:
  plain: { lost: none, duplicated: some }
  deduplicated: { lost: none, duplicated: none, redelivered: some }
