// The labels of a broker's pods, and the selectors of other resources that go by them.
import type { Field } from '../../base/read/yaml.js';

export type Labels = Readonly<Record<string, string | undefined>>;

/** Of a workload, or of a RabbitmqCluster. */
export function podLabelsOf(resource: Field): Labels {
  const isOperators = resource.get('kind').value === 'RabbitmqCluster';
  const set = isOperators ? resource.get('spec', 'override', 'statefulSet', 'spec') : resource.get('spec');
  const own = set.get('template', 'metadata', 'labels').entries();
  return {
    ...(isOperators && {
      'app.kubernetes.io/name': resource.get('metadata', 'name').text(),
      'app.kubernetes.io/component': 'rabbitmq',
      'app.kubernetes.io/part-of': 'rabbitmq',
    }),
    ...Object.fromEntries(own.map(([key, value]) => [key, value.text()])),
  };
}

export function selects(selector: Field, labels: Labels): boolean {
  const holds = (rule: Field): boolean => {
    const label = labels[rule.get('key').text() ?? ''];
    const operator = rule.get('operator').text() ?? '';
    const isThere = operator.endsWith('In')
      ? rule
          .get('values')
          .items()
          .some((each) => each.text() === label)
      : label !== undefined;
    return isThere !== /Not/.test(operator);
  };
  return (
    selector.isSet &&
    selector
      .get('matchLabels')
      .entries()
      .every(([key, value]) => labels[key] === value.text()) &&
    selector.get('matchExpressions').items().every(holds)
  );
}
