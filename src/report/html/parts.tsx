import type { JSX } from 'preact';
import { printable } from '../../base/formatting.js';
import type { Verdict } from '../../check/verdict.js';
import type { Table } from '../table.js';

export function Badge({ verdict, text = verdict }: { verdict: Verdict | 'skipped'; text?: string }): JSX.Element {
  return <span class={`badge ${verdict}`}>{text}</span>;
}

export function Figures({ table: { title, legend, rows, textColumns, notes = [] } }: { table: Table }): JSX.Element {
  const [heading = [], ...body] = rows;
  const kind = (index: number): string | undefined => (index < textColumns ? undefined : 'n');
  return (
    <div class="figures">
      {title && <h5>{printable(title)}</h5>}
      {legend && <p class="note">{legend}</p>}
      {body.length > 0 && (
        <table>
          <thead>
            <tr>
              {heading.map((cell, index) => (
                <th class={kind(index)}>{printable(cell)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {body.map((row) => (
              <tr>
                {row.map((cell, index) => (
                  <td class={kind(index)}>{printable(cell)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {notes.map((note) => (
        <p class="note">{printable(note)}</p>
      ))}
    </div>
  );
}
