import type { JSX } from 'preact';
import { printable } from '../../base/formatting.js';
import type { HealthFinding } from '../../check/health/findings.js';
import { shownFindings } from '../health.js';

export function HealthFindings({ findings }: { findings: readonly HealthFinding[] }): JSX.Element {
  const { shown, rest } = shownFindings(findings);
  return (
    <>
      {shown.map(({ heading, detail, others, log, repair, isExpected }) => (
        <div class={`trouble-of ${isExpected ? 'inconclusive' : 'fail'}`}>
          <h4>{printable(heading)}</h4>
          <p>{printable(others ? `${detail} ${others}` : detail)}</p>
          {log.length > 0 && <pre>{printable(log.join('\n'))}</pre>}
          <p>To repair it:</p>
          <pre>{printable(repair.join('\n'))}</pre>
        </div>
      ))}
      {rest && <p class="note">{rest}</p>}
    </>
  );
}
