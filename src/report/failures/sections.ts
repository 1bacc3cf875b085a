import { commandLine, counted, listed } from '../../base/formatting.js';
import type { Section } from '../document.js';
import type { FailureGroup } from './groups.js';

const MOST_SYMPTOMS = 8;

function sectionOf(group: FailureGroup, program: string): Section {
  const { verdict, bug, symptoms, faults, rabbitmq, runs, shortest } = group;
  const share = (what: string, count: number): string => (runs.length > 1 ? `${what} (${count})` : what);
  const others = symptoms.slice(bug ? 0 : 1);
  const more = others.length - MOST_SYMPTOMS;
  const versions = rabbitmq.length > 0 ? ` on ${listed(rabbitmq)}` : '';
  const facts = {
    Upstream: bug?.report,
    After: listed(faults.map(({ fault, runs: count }) => share(fault, count))),
    Shortest: `${shortest.dir}, after ${counted(shortest.faults, 'fault')}`,
    'It says': shortest.detail,
  };
  const shrink = ['shrink', shortest.dir, '--check', shortest.check, '--out', 'shrunk.yaml'];
  const canShrink = !bug && (verdict === 'fail' || symptoms.some(({ what }) => what.startsWith('a broker exited')));
  return {
    level: 3,
    mark: verdict === 'fail' ? ['FAIL', 'red'] : ['INCONCLUSIVE', 'yellow'],
    heading: `${counted(runs.length, 'run')}${versions}: ${bug ? `the known bug ${bug.name}` : symptoms[0]?.what}`,
    body: [
      {
        items: [
          ...others.slice(0, MOST_SYMPTOMS).map(({ what, runs: count }) => share(what, count)),
          ...(more > 0 ? [`${counted(more, 'more symptom')}, which --json lists`] : []),
        ],
      },
      { facts: Object.entries(facts).flatMap(([label, text]) => (text ? [[label, text] as const] : [])) },
      ...(canShrink ? [{ command: `${program} ${commandLine(shrink)}` }] : []),
    ],
  };
}

/** One run tells its own story, so it needs these only to name a known bug. */
export function failureSections(groups: readonly FailureGroup[], program = 'quorum-lab'): Section[] {
  const runs = new Set(groups.flatMap((group) => group.runs)).size;
  const known = groups.filter(({ bug }) => bug).length;
  if (runs < 2 && known === 0) return [];
  const ofKnown = known === 0 ? '' : `, of which ${known === 1 ? '1 is a known bug' : `${known} are known bugs`}`;
  return [
    { heading: `${counted(runs, 'run')} did not pass, in ${counted(groups.length, 'way')}${ofKnown}` },
    ...groups.map((group) => sectionOf(group, program)),
  ];
}
