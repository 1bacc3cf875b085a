import type { JSX } from 'preact';
import { type Block, oneLine, type Section, type Text } from '../document.js';

function inline(text: Text): (JSX.Element | string)[] {
  return [text].flat().map((span) => {
    if (typeof span === 'string') return oneLine(span);
    if ('strong' in span) return <strong>{oneLine(span.strong)}</strong>;
    return 'code' in span ? <code>{span.code}</code> : span.verbatim;
  });
}

function BlockOf({ block }: { block: Block }): JSX.Element | null {
  if ('command' in block) return <pre>{oneLine(block.command)}</pre>;
  if (Object.values(block).every(({ length }) => length === 0)) return null;
  if ('lines' in block) return <pre>{block.lines.map(oneLine).join('\n')}</pre>;
  if ('paragraphs' in block)
    return (
      <>
        {block.paragraphs.map((each) => (
          <p>{inline(each)}</p>
        ))}
      </>
    );
  if ('items' in block)
    return (
      <ul>
        {block.items.map((each) => (
          <li>{inline(each)}</li>
        ))}
      </ul>
    );
  if ('facts' in block)
    return <dl>{block.facts.flatMap(([label, text]) => [<dt>{inline(label)}</dt>, <dd>{inline(text)}</dd>])}</dl>;
  const [heading = [], ...rows] = block.table;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {heading.map((cell) => (
              <th>{inline(cell)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {row.map((cell, index) => (
                <td class={heading[index] === 'verdict' ? `verdict ${String(cell).toLowerCase()}` : undefined}>
                  {inline(cell)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Blocks({ blocks = [] }: { blocks: readonly Block[] | undefined }): JSX.Element {
  return (
    <>
      {blocks.map((block) => (
        <BlockOf block={block} />
      ))}
    </>
  );
}

/** Sections of a document, under a title that the page has already. */
export function Sections({ sections }: { sections: readonly Section[] }): JSX.Element {
  return (
    <>
      {sections.map(({ level, mark, heading, body }) => {
        const Heading = level === 3 ? 'h4' : 'h3';
        return (
          <>
            <Heading>{inline(`${mark ? `${mark[0]}: ` : ''}${heading}`)}</Heading>
            <Blocks blocks={body} />
          </>
        );
      })}
    </>
  );
}
