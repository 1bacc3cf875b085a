import { readFileSync } from 'node:fs';
import type { ComponentChildren } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { printable } from '../../base/formatting.js';
import { packagePath } from '../../base/package.js';

/** A whole page, with the style sheets of `assets` inside it. It may load and run only what `policy` allows. */
export function htmlDocument(title: string, sheets: readonly string[], body: ComponentChildren, policy = ''): string {
  const css = sheets.map((sheet) => readFileSync(packagePath('assets', sheet), 'utf8')).join('');
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="Content-Security-Policy" content={`default-src 'none'; style-src 'unsafe-inline'${policy}`} />
        <title>{printable(`${title} (quorum-lab)`)}</title>
        <style dangerouslySetInnerHTML={{ __html: css }} />
      </head>
      <body>{body}</body>
    </html>
  );
  return `<!doctype html>\n${renderToString(page)}\n`;
}
