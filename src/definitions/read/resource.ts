// The name of a Kubernetes resource, and its pod.
import type { Field } from '../../base/read/yaml.js';
import type { ResourceName } from './parts.js';

export function nameOf(resource: Field): ResourceName {
  const metadata = resource.get('metadata');
  return { name: metadata.get('name').text() ?? '', namespace: metadata.get('namespace').text() };
}

/** A resource with no namespace goes into the one that it is applied to. */
export function isSame(a: ResourceName, b: ResourceName): boolean {
  return a.name === b.name && (a.namespace === b.namespace || !a.namespace || !b.namespace);
}

export function podOf(resource: Field): Field {
  const spec = resource.get('spec');
  const templates = [spec.get('template', 'spec'), spec.get('jobTemplate', 'spec', 'template', 'spec')];
  return templates.find(({ isSet }) => isSet) ?? spec;
}
