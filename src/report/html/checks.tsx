// Each check with its step and its evidence.
import type { JSX } from 'preact';
import { counted, printable } from '../../base/formatting.js';
import type { Check } from '../../check/verdict.js';
import { evidenceOf } from '../check-evidence.js';
import { troublesOf } from '../findings.js';
import { stepOf } from '../fold.js';
import { stepName } from '../story/narrative.js';
import type { Story } from '../story/story.js';
import { checkAnchor, DiagnosticDetails } from './details.js';
import { Badge, Figures } from './parts.js';

const LONGEST_RAW = 2000;

function raw(evidence: object): string {
  const text = JSON.stringify(evidence, (_, value) => (typeof value === 'number' ? Number(value.toFixed(3)) : value));
  return printable(text.length > LONGEST_RAW ? `${text.slice(0, LONGEST_RAW)} … (the rest is in result.json)` : text);
}

function Evidence({ check, story }: { check: Check; story: Story }): JSX.Element {
  const { facts, tables } = evidenceOf(check);
  const step = stepOf(check) ?? check.evidence?.step;
  // A stall's evidence has its step's number and verb, which the step's name says better.
  const rest = facts.filter(([label]) => label !== 'step' && label !== 'verb');
  return (
    <>
      <p class="note">
        Check <code>{printable(check.id)}</code>
        {typeof step === 'number' && printable(`, ${stepOf(check) ? 'from' : 'after'} ${stepName(story, step)}`)}
      </p>
      {rest.length > 0 && (
        <dl class="facts">
          {rest.map(([label, text]) => (
            <div>
              <dt>{printable(label)}</dt>
              <dd>{printable(text)}</dd>
            </div>
          ))}
        </dl>
      )}
      {tables.map((table) => (
        <Figures table={table} />
      ))}
      {check.evidence && (
        <details class="note">
          <summary>Raw data</summary>
          <pre>{raw(check.evidence)}</pre>
        </details>
      )}
    </>
  );
}

export function Troubles({ story, anchor }: { story: Story; anchor: string }): JSX.Element {
  const { result, diagnostics } = story;
  const troubles = troublesOf(result);
  return (
    <>
      {troubles.length > 0 && <h3>Where it went wrong</h3>}
      {troubles.map((check) => {
        const diagnostic = diagnostics.find((each) => each.check === check.id);
        return (
          <div class={`trouble-of ${check.verdict}`} id={checkAnchor(anchor, check.id, result)}>
            <h4>
              <Badge verdict={check.verdict} /> {printable(check.detail)}
            </h4>
            <Evidence check={check} story={story} />
            {diagnostic && <DiagnosticDetails diagnostic={diagnostic} result={result} />}
          </div>
        );
      })}
    </>
  );
}

/** The checks that `Troubles` leaves out, folded away. */
export function OtherChecks({ story }: { story: Story }): JSX.Element {
  const troubles = new Set(troublesOf(story.result));
  const others = story.result.checks.filter((check) => !troubles.has(check));
  const folds = [
    { verdict: 'inconclusive', told: 'had no verdict, because the run broke off' },
    { verdict: 'pass', told: 'passed' },
  ]
    .map(({ verdict, told }) => ({ told, checks: others.filter((check) => check.verdict === verdict) }))
    .filter(({ checks }) => checks.length > 0);
  return (
    <>
      {folds.length > 0 && <h3>{troubles.size > 0 ? 'The other checks' : 'The checks'} and their evidence</h3>}
      {folds.map(({ told, checks }) => (
        <details>
          <summary>
            {counted(checks.length, 'check')} {told}
          </summary>
          {checks.map((check) => (
            <div class="check">
              <Badge verdict={check.verdict} /> {printable(check.detail)}
              <Evidence check={check} story={story} />
            </div>
          ))}
        </details>
      ))}
    </>
  );
}
