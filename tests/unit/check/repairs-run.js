// Compares the repairs that a run's findings printed with the commands that its scenario ran.
import { commandLine } from '../../../src/base/formatting.js';
import { stepsOf } from '../../../src/scenario/steps.js';

/** The commands of the repair, and those of its last resort. */
function branchesOf(repair) {
  const at = repair.findIndex((line) => line.startsWith('# Only if'));
  const branches = at < 0 ? [repair] : [repair.slice(0, at), repair.slice(at)];
  return branches.map((lines) => lines.filter((line) => !line.startsWith('#'))).filter(({ length }) => length > 0);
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
      const ran = later
        .slice(0, Math.max(0, whole))
        .flatMap((step) => (step.verb === 'ctl' ? commandLine(step.args.run) : []));
      return { finding: args.finding, repair, ran, wasRun: branchesOf(repair).some((each) => runsInOrder(each, ran)) };
    });
}
