/** What can stay broken in a cluster. docs/reference/health.md defines each. */
export const HEALTH_IDS = [
  'split-cluster',
  'no-leader',
  'vhost-down',
  'member-down',
  'member-behind',
  'membership-differs',
  'topology-differs',
  'member-left-over',
  'consumer-stuck',
  'publisher-stuck',
  'unacked-without-consumer',
  'link-down',
  'link-duplicated',
  'supervisor-gave-up',
  'disk-not-reclaimed',
] as const;
export type HealthId = (typeof HEALTH_IDS)[number];
