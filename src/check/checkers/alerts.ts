import { counted } from '../../base/formatting.js';
import type { Event } from '../../history/events.js';
import { alertsOf } from '../alerts/coverage.js';
import { AlertLog } from '../alerts/log.js';
import type { Checker, CompletedRun, Judgement } from '../checker.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';

/** Which alerts each fault raised. Only an `expect` step makes a check of that. */
export class AlertChecker implements Checker {
  readonly log: AlertLog | undefined;

  constructor(private readonly record: RunRecord) {
    this.log = record.scenario.alerts && new AlertLog(record.scenario.alerts);
  }

  take(event: Event): void {
    this.log?.take(event);
  }

  finish({ figures }: CompletedRun): Judgement {
    if (!this.log) return { checks: [] };
    const alerts = alertsOf(this.record, this.log, figures);
    if (!alerts) {
      const what = `What ${counted(this.log.rules.length, 'alert rule')} saw of each fault`;
      return { checks: [], notJudged: [{ what, why: 'Prometheus did not watch all the steps' }] };
    }
    const names = alerts.unjudged.map(({ name }) => name);
    const why = 'Prometheus lacked the series or the past that the rule needs, or could not evaluate it';
    return { checks: [], figures: { alerts }, notJudged: notJudgedFor('The alerts of', names, why) };
  }
}
