// Compares the repairs that a run's findings printed with the commands that its scenario ran.
import { commandLine } from '../../../src/base/formatting.js';
import { wipeMembers } from '../../../src/check/health/repairs.js';
import { stepsOf } from '../../../src/scenario/steps.js';

/** No tool can remove the files of a node that is down, so that line is for the reader, and a step stands for it. */
const WIPES = ['n1', 'n2', 'n3'].map((node) => wipeMembers(`rabbit@${node}`));

function linesRunBy({ verb, args }) {
  if (verb === 'wipeMember' && args.queue === undefined) return args.node.map((node) => wipeMembers(`rabbit@${node}`));
  return verb === 'ctl' ? commandLine(args.run) : [];
}

/** The commands of the repair, and those of its last resort. */
function branchesOf(repair) {
  const at = repair.findIndex((line) => line.startsWith('# Only if'));
  const branches = at < 0 ? [repair] : [repair.slice(0, at), repair.slice(at)];
  return branches
    .map((lines) => lines.filter((line) => !line.startsWith('#') || WIPES.includes(line)))
    .filter(({ length }) => length > 0);
}

function runsInOrder(commands, ran) {
  return ran.reduce((done, each) => (each === commands[done] ? done + 1 : done), 0) === commands.length;
}

/** For each `finding` check, whether a whole branch of its repair was run before the cluster was next expected to be whole. */
export function repairsRun(scenario, { checks }) {
  const steps = stepsOf(scenario);
  return steps
    .filter(({ verb, args }) => verb === 'expect' && 'finding' in args)
    .map(({ number, args }) => {
      const { repair = [] } = checks.find(({ id }) => id.startsWith(`step-${number}:`)).evidence;
      const later = steps.slice(number);
      const whole = later.findIndex((step) => step.verb === 'expect' && step.args.cluster === 'whole');
      const ran = later.slice(0, Math.max(0, whole)).flatMap(linesRunBy);
      return { finding: args.finding, repair, ran, wasRun: branchesOf(repair).some((each) => runsInOrder(each, ran)) };
    });
}
