import { join, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { counted } from '../../../base/formatting.js';
import { type Consent, Display } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, PROGRAM, print, printJson } from '../../../cli/output.js';
import { dayFolder } from '../../../run/day-record.js';
import { isDayFolder, readDay } from '../../../store/day.js';
import { requireReplaceable, writeOutputs } from '../../../store/outputs.js';
import { renderDayReport } from '../report/pages.js';
import { scenarioOfDay } from '../report/scenario.js';
import { storyOfDay } from '../report/story.js';
import { dayUntilNow, hasDay, readWhileAtWork } from '../run/day.js';

/** `source` is the name of a cluster, or the folder of its record. Nothing is judged, so there is no verdict. */
export function writeDayReport(
  source: string,
  { out, json, runtimeChoice }: Partial<Consent> & { out: string | undefined; json: true | undefined },
): Promise<number> {
  const isFolder = isDayFolder(source);
  if (!isFolder && !hasDay(source)) throw new UsageError(`there is no record of ${source} in ${dayFolder('')}`);
  const folder = isFolder ? source : dayFolder(source);
  const [html, yaml] = ['report.html', 'scenario.yaml'].map((name) => resolve(join(out ?? folder, name))) as [
    string,
    string,
  ];
  requireReplaceable([html, yaml]);
  return interruptible(async (signal) => {
    const { day: first, unreadable } = readDay(folder);
    if (unreadable > 0) complain(`warning: ${counted(unreadable, 'line')} of the record could not be read`);
    const { day: saved, isAtWork } = isFolder
      ? { day: first, isAtWork: false }
      : await readWhileAtWork(source, () => readDay(folder).day);
    const day = isFolder ? saved : await dayUntilNow(saved, new Display(signal, { install: false, runtimeChoice }));
    const story = storyOfDay(day, 0, isAtWork);
    const scenario = scenarioOfDay(day);
    writeOutputs({ [html]: renderDayReport(story), ...(scenario !== undefined && { [yaml]: scenario }) });
    const { cluster, date, faults, elections, commands } = story;
    if (json)
      printJson({
        cluster,
        date,
        faults,
        elections,
        commands,
        report: html,
        scenario: scenario === undefined ? null : yaml,
      });
    else {
      const done = `${counted(faults.length, 'fault or repair', 'faults and repairs')}, ${commands.length > 0 ? `${counted(commands.length, 'command')}, ` : ''}and ${counted(elections.length, 'election')}`;
      print(`The day of ${cluster} had ${done}. No messages were counted, so it has no verdict.\nReport: ${html}`);
      if (scenario !== undefined)
        print(`Scenario: ${yaml}\nRun it with "${PROGRAM} run" to have the same faults judged.`);
    }
    return EXIT.pass;
  });
}
