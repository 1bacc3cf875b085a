// What a reader looks up after the picture: the messages and logs behind a failure, and what the run stood on.
import { basename } from 'node:path';
import type { JSX } from 'preact';
import { printable } from '../../base/formatting.js';
import type { Result } from '../../check/result.js';
import { machineOf } from '../../stats/measures.js';
import { seconds } from '../check-evidence.js';
import { groundOf, placementNoteOf } from '../findings.js';
import type { Diagnostic } from '../story/diagnostics.js';
import { eventOf } from '../story/narrative.js';

const MOST_FAULTS = 6;
const MOST_LOSSES = 6;

export function checkAnchor(run: string, check: string, { checks }: Result): string {
  return `${run}-check-${checks.findIndex(({ id }) => id === check) + 1}`;
}

export function DiagnosticDetails({ diagnostic, result }: { diagnostic: Diagnostic; result: Result }): JSX.Element {
  const { check, losses, messages, steps, from, to, log } = diagnostic;
  const faults = result.faults.filter(({ step }) => step !== null && steps.includes(step)).slice(0, MOST_FAULTS);
  const changes = steps.filter((step) => !result.faults.some((fault) => fault.step === step)).slice(0, MOST_FAULTS);
  const withFaults = (life: Diagnostic['messages'][number]['life']): typeof life =>
    [...life, ...faults.map((fault) => ({ t: fault.begin, text: `(${eventOf(fault)})` }))].sort((a, b) => a.t - b.t);
  return (
    <>
      {losses.slice(0, MOST_LOSSES).map(({ cause, detail }) => (
        <p>
          Cause <code>{cause}</code>: {printable(detail)}
        </p>
      ))}
      {changes.map((step) => (
        <p class="note">{printable(`Step ${step} bears on it: ${result.steps[step - 1]}`)}</p>
      ))}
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
                <li class="bad">It was never processed from this queue, and was not there at the end.</li>
              )}
            </ol>
          </div>
        ))}
      </div>
      <h5>
        What the brokers logged from {seconds(from)} to {seconds(to)}
      </h5>
      <pre>
        {log.map(({ t, node, text }) => printable(`${seconds(t).padStart(10)}  ${node}  ${text}`)).join('\n') ||
          'No line bears on it.'}
      </pre>
    </>
  );
}

export function Ground({ result }: { result: Result }): JSX.Element {
  const { engine, runtime, kubernetes, images, settings = {}, plugins, lab } = result.environment;
  const facts = {
    Broker: groundOf(result),
    Image: images && `${images.broker.ref} (${kubernetes?.brokers.n1?.image ?? images.broker.id.slice(0, 19)})`,
    Machine: engine && machineOf(result),
    Engine: engine && !runtime && `Docker ${engine.version} on ${engine.os}, Compose ${engine.compose}`,
    Kubernetes: placementNoteOf(result),
    Lab: lab && `quorum-lab ${lab.version} on Node ${lab.node}`,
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
