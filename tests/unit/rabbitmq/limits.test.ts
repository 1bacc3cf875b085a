import { expect, test } from 'vitest';
import { effectiveLimits } from '../../../src/rabbitmq/limits.js';

test.each([
  ['classic', '4.2.5', 'overflow', 'reject-publish-dlx', 'drop-head', { overflow: 'reject-publish-dlx' }],
  ['classic', '4.2.5', 'overflow', 'drop-head', 'reject-publish', { overflow: 'drop-head' }],
  ['classic', '4.2.5', 'overflow', undefined, 'reject-publish', { overflow: 'reject-publish' }],
  ['quorum', '4.2.5', 'overflow', 'drop-head', 'reject-publish', { overflow: 'reject-publish' }],
  ['quorum', '4.2.5', 'overflow', 'reject-publish', 'reject-publish-dlx', { overflow: 'drop-head' }],
  ['quorum', '3.13.7', 'overflow', 'reject-publish-dlx', undefined, { overflow: 'drop-head' }],
  ['classic', '4.2.5', 'message-ttl', 0, 1000, { messageTtlMs: 0 }],
  ['quorum', '4.2.5', 'max-length', 100, 20, { maxLength: 20 }],
  ['quorum', '4.2.5', 'max-length-bytes', 5, 9, { maxLengthBytes: 5 }],
  ['stream', '4.2.5', 'max-length-bytes', 5, 9, { maxLengthBytes: 9, overflow: 'drop-head' }],
  ['stream', '4.2.5', 'max-age', '1s', '2D', { messageTtlMs: 172_800_000 }],
  ['classic', '3.13.7', 'expires', 5, 9, { expiresMs: 5 }],
  ['quorum', '3.13.7', 'expires', 5, 9, { expiresMs: 9 }],
  ['quorum', '4.0', 'expires', 5, 9, { expiresMs: 5 }],
  ['classic', '4.2.5', 'delivery-limit', undefined, undefined, { deliveryLimit: undefined }],
  ['quorum', '3.13.7', 'delivery-limit', undefined, undefined, { deliveryLimit: undefined }],
  ['quorum', '3.13.7', 'delivery-limit', -1, 5, { deliveryLimit: 0 }],
  ['quorum', '4.3', 'delivery-limit', undefined, undefined, { deliveryLimit: 20 }],
  ['quorum', '4.3', 'delivery-limit', -1, undefined, { deliveryLimit: undefined }],
  ['quorum', '4.3', 'delivery-limit', -1, 50, { deliveryLimit: 50 }],
] as const)('a %s queue on %s with %s of %s as argument and %s as policy', (type, version, key, own, set, limits) => {
  expect(effectiveLimits(type, { [`x-${key}`]: own }, { [key]: set }, version)).toMatchObject(limits);
});
