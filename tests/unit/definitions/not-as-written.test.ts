// Set-ups that look sound, and are not deployed as they are written.
import { expect, test } from 'vitest';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';

test.each([
  ['RABBITMQ_DEFAULT_PASS', 'pass'],
  ['RABBITMQ_DEFAULT_PASS_FILE', 'inconclusive'],
  ['RABBITMQ_MANAGEMENT_SSL_CERTFILE', 'inconclusive'],
  ['RABBITMQ_VM_MEMORY_HIGH_WATERMARK', 'inconclusive'],
])('the official image with %s gets the verdict %s', (variable, verdict) => {
  const text = `volumes: { data: {} }
services:
  mq: { image: "rabbitmq:4.2.5", hostname: mq, volumes: ["data:/var/lib/rabbitmq"], environment: { ${variable}: x } }`;
  const [cluster] = readClusters([{ file: 'standard input', text }]);
  expect(auditDefinitions(cluster).audit.verdict).toBe(verdict);
});

test.each([
  ['HorizontalPodAutoscaler', 'mq', 'inconclusive'],
  ['ScaledObject', 'mq', 'inconclusive'],
  ['HorizontalPodAutoscaler', 'web', 'pass'],
])('a broker beside a %s of %s gets the verdict %s', (kind, target, verdict) => {
  const text = `apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: { name: mq }
spec: { replicas: 3, image: "rabbitmq:4.2.5" }
---
apiVersion: autoscaling/v2
kind: ${kind}
metadata: { name: scaler }
spec: { scaleTargetRef: { name: ${target} } }`;
  const clusters = readClusters([{ file: 'standard input', text }]);
  expect(clusters.map((each) => auditDefinitions(each).audit.verdict)).toEqual([verdict]);
});
