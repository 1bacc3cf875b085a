// What a reader looks up after the picture: the clues to a failure, each check's evidence, and what the run stood on.
import { basename } from 'node:path';
import type { JSX } from 'preact';
import type { Result } from '../../check/result.js';
import { machineOf } from '../../evidence/measures.js';
import { printable } from '../../formatting.js';
import { groundOf } from '../findings.js';
import type { Diagnostic } from '../story/diagnostics.js';
import { eventOf } from '../story/narrative.js';
import { Badge, seconds } from './parts.js';

const LONGEST_EVIDENCE = 900;

export function diagnosticAnchor(run: string, check: string, { checks }: Result): string {
  return `${run}-check-${checks.findIndex(({ id }) => id === check) + 1}`;
}

export function Lead({
  diagnostic,
  result,
  anchor,
}: {
  diagnostic: Diagnostic;
  result: Result;
  anchor: string;
}): JSX.Element {
  const { check, messages, at, log } = diagnostic;
  // The faults between a message's first and last moment, or the first after it, are part of its life.
  const withFaults = (life: Diagnostic['messages'][number]['life']): typeof life => {
    const later = result.faults
      .filter(({ begin, effect }) => (effect ?? begin) >= (life[0]?.t ?? Infinity))
      .slice(0, 4);
    return [...life, ...later.map((fault) => ({ t: fault.begin, text: `(${eventOf(fault)})` }))].sort(
      (a, b) => a.t - b.t,
    );
  };
  return (
    <div class="clue" id={anchor}>
      <h4>{printable(result.checks.find(({ id }) => id === check)?.detail ?? check)}</h4>
      <div class="lives">
        {messages.map(({ id, life }) => (
          <div>
            <h5>Message {printable(id)}</h5>
            <ol class="moments">
              {withFaults(life).map(({ t, text }) => (
                <li>
                  <time>{seconds(t)}</time> {printable(text)}
                </li>
              ))}
              {check.startsWith('lost:') && (
                <li class="bad">It was never processed, and its queue did not have it at the end.</li>
              )}
            </ol>
          </div>
        ))}
      </div>
      <h5>What the brokers logged around {seconds(at)}</h5>
      <pre>
        {log.map(({ t, node, text }) => printable(`${seconds(t).padStart(10)}  ${node}  ${text}`)).join('\n') ||
          'No line was saved, leaving aside routine ones about connections.'}
      </pre>
    </div>
  );
}

function evidenceText(evidence: object): string {
  const text = JSON.stringify(
    evidence,
    (_, value) => (typeof value === 'number' ? Math.round(value * 1000) / 1000 : value),
    1,
  );
  const line = printable(text.replace(/\n */g, ' ').replace(/"(\w+)":/g, '$1:'));
  return line.length > LONGEST_EVIDENCE ? `${line.slice(0, LONGEST_EVIDENCE)} … (the rest is in result.json)` : line;
}

export function Checks({ result }: { result: Result }): JSX.Element {
  return (
    <table class="checks">
      <tbody>
        {result.checks.map(({ id, verdict, detail, evidence }) => (
          <tr>
            <td>
              <Badge verdict={verdict} />
            </td>
            <td>
              <code>{printable(id)}</code>
            </td>
            <td>
              {printable(detail)}
              {evidence && <div class="evidence">{evidenceText(evidence)}</div>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Ground({ result }: { result: Result }): JSX.Element {
  const { engine, images, settings = {}, plugins, lab } = result.environment;
  const facts = {
    Broker: groundOf(result),
    Image: images && `${images.broker.ref} (${images.broker.id.slice(0, 19)})`,
    Machine: engine && machineOf(result),
    Engine: engine && `Docker ${engine.version} on ${engine.os}, Compose ${engine.compose}`,
    StepContext: lab && `quorum-lab ${lab.version} on Node ${lab.node}`,
    Run: `${result.date ?? 'no date'}, seed ${result.seed ?? 'unknown'}, in the folder ${basename(result.dir)}`,
    Plugins: plugins?.join(', '),
    Settings: Object.entries(settings)
      .filter(([key]) => !/^(cluster_formation\.(classic|discovery|peer)|log\.console|default_user)/.test(key))
      .map(([key, value]) => `${key} = ${value}`)
      .join('\n'),
  };
  return (
    <dl>
      {Object.entries(facts).map(
        ([name, text]) =>
          text && (
            <>
              <dt>{name}</dt>
              <dd>{printable(text)}</dd>
            </>
          ),
      )}
    </dl>
  );
}
