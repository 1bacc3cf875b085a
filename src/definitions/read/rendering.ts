// What only a team's own tool can read exactly, with the command that does it. The lab runs none of them.
import { commandLine } from '../../base/formatting.js';
import type { Place } from '../../base/place.js';
import { type Part, unreadable } from './parts.js';

const RUN = ': audit the output of ';

function rendered(at: Place, why: string, command: readonly string[]): Part {
  return unreadable(at, `${why}${RUN}${commandLine(command)}`, { needsRendering: true });
}

/** Takes a cause apart again, for a report that sets the command on a line of its own. */
export function commandIn(cause: string): { readonly why: string; readonly command: string | undefined } {
  const index = cause.indexOf(RUN);
  return index < 0
    ? { why: cause, command: undefined }
    : { why: cause.slice(0, index), command: cause.slice(index + RUN.length) };
}

export function needsCompose(at: Place, why: string, files: readonly string[]): Part {
  return rendered(at, why, ['docker', 'compose', ...files.flatMap((file) => ['-f', file]), 'config']);
}

export function needsHelm(at: Place, why: string, chart = 'CHART', values: readonly string[] = []): Part {
  return rendered(at, why, ['helm', 'template', chart, ...values.flatMap((file) => ['-f', file])]);
}

export function needsKustomize(at: Place, folder: string): Part {
  return rendered(at, 'only Kustomize can tell what this builds', ['kubectl', 'kustomize', folder]);
}

export function needsTerraform(at: Place, folder: string): Part {
  return rendered(at, 'only Terraform can tell what this makes', ['terraform', `-chdir=${folder}`, 'show', '-json']);
}

/** Go's templates are told from Jinja's and the others by their leading dots and their own words. */
export function templateAt(at: Place, text: string): Part {
  if (/\{\{[^}]{0,200}(\.(Values|Release|Chart)\b|\b(include|template) +\\?")/.test(text))
    return needsHelm(at, 'this is a template of a chart');
  const tool = /\.(j2|jinja2?)$/.test(at.file) || text.includes('{%') ? "Jinja, as Ansible's template module does" : '';
  const cause = `this is a template: render it with ${tool || 'the tool that deploys it'}, and give the result`;
  return unreadable(at, cause, { needsRendering: true });
}
