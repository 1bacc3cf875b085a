// What makes a secret known for one: the name that it goes under, or its place in a URL or a command.

export type TextSpan = readonly [from: number, to: number];

const SECRET_WORD =
  /(^|_)(pass|credentials|cookie)(_|$)|passw(or)?d|passphrase|_pwd$|(secret|token)s?(_|$)|credential$|(api|access|private|signing|account)_?key/;
/** A name that ends so only says something about a secret, as `password_hashing_module` and `TOKEN_FILE` do. */
const ABOUT_A_SECRET =
  /_(file|path|dir|module|backend|endpoint|ur[il]|name|id|type|length|size|count|limit|timeout|ttl|interval|ms|seconds|enabled)$/;
const KEY_VARIABLE = /^[A-Z\d_]+(?<!ROUTING|BINDING|PARTITION|IDEMPOTENCY|MESSAGE|PUBLIC)_KEY$/;

/** Of a setting, a variable, a flag or a field. In a name with dots the last part decides. */
export function isSecretName(name: string): boolean {
  const last = name.slice(name.lastIndexOf('.') + 1);
  const words = last
    .replace(/(?<=[a-z])(?=[A-Z])|-/g, '_')
    .replace(/^_+/, '')
    .toLowerCase();
  return KEY_VARIABLE.test(last) || (SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words));
}

const NAME = String.raw`(?<![\w.-])(?<name>[\w.-]{3,200})`;
/** JSON that is itself inside JSON has its quotes escaped. */
const QUOTED = String.raw`(?:<<)?(?:\\"(?<inner>.{1,4000}?)\\"|"(?<double>(?:[^"\\\n]|\\.){1,4000})"|'(?<single>[^'\n]{1,4000})')`;
const VALUE = String.raw`(?:${QUOTED}|(?<bare>[^\s"'&;\\]*[^\s"'&;\\),]))`;
const SETS_PASSWORD = 'add_user|change_password|authenticate_user';

/** Each named group but `name` is a secret, provided that `name`, if there is one, is a secret's. */
const PLACES = [
  // A password may hold "@" and "/", and even spaces if the URL is the whole text. A port is no password.
  String.raw`://[^\s:/@"']{0,200}:(?!\d{1,5}[/,])(?<password>(?:(?!://)[^\s"]){1,500})@`,
  String.raw`^[a-z][\w+]{0,20}://[^\s:/@"']{0,200}:(?!\d{1,5}[/,\s])(?<password>(?:(?!://).){1,500})@\S*$`,
  String.raw`://(?<token>[\w-]{20,500})@`,
  String.raw`%3A%2F%2F[\w.~-]{0,200}%3A(?<password>[\w.~%!*()-]{1,500})%40`,
  String.raw`[?&](?:key|sig|signature|pwd)=(?<bare>[^\s"'&;\\]+)`,
  String.raw`\b(?:Basic|Bearer) (?<token>[\w.~+/=-]{16,})`,
  String.raw`${NAME}(?= ?=(?![=>]|~?\s*\x60|~\s*\\?["']) ?${VALUE})`,
  // A label's matcher in PromQL.
  String.raw`${NAME}(?=\s{0,9}(?:=~?|![=~])\s{0,9}(?:${QUOTED}|\x60(?<raw>[^\x60]{1,4000})\x60))`,
  String.raw`${NAME}(?=\\?["']?(?:>>)? ?(?::|=>) ?${QUOTED})`,
  String.raw`\{(?:<<")?${NAME}(?=(?:">>)?,\s{0,200}${QUOTED})`,
  String.raw`(?<![\w.-])--(?<name>[\w-]{3,200})(?= (?!-)${VALUE})`,
  String.raw`\b(?:${SETS_PASSWORD})[ (](?:<<)?[^\s,]{1,200}(?:, ?| )${VALUE}`,
].map((source) => new RegExp(source, 'dgi'));

/** Where a text shows by its form that it holds a secret. */
export function secretsIn(text: string): TextSpan[] {
  return PLACES.flatMap((place) =>
    [...text.matchAll(place)].flatMap(({ groups, indices }) => {
      if (groups?.name !== undefined && !isSecretName(groups.name)) return [];
      const { name: _, ...values } = indices?.groups ?? {};
      return Object.values(values).filter((span) => span !== undefined);
    }),
  );
}

/** More than `secretsIn` takes from a URI: the user too, and each parameter whose name could be a secret's. */
export const URI_CREDENTIALS = [
  // A password may hold spaces and "@", and the whole URI may be percent-encoded.
  /(?<=:\/\/)(?:[^\s:/@]*:.*|\S*)(?=@)|(?<=%3A%2F%2F)\S*(?=%40)/gis,
  /(?<=[?&;][\w.-]{0,40}(?:pass|pwd|secret|token|key|sig)\w{0,20}=)[^&;\s]+/gi,
];

/** For a line of rabbitmq.conf. It errs towards yes: only a switch or a single variable is sure to be no secret. */
export function mayBeSecretSetting(key: string, value: string): boolean {
  if (/^(true|false|none|\$\(\w+\))$/.test(value)) return false;
  if (isSecretName(key) || secretsIn(value).length > 0 || /:\/\/.*[@?]/.test(value)) return true;
  return (
    /(^|[._])(keys?|authorization|assertion)([._]|$)|_params\./.test(key) && !/^(\/[\w./-]+\.\w+$|https?:)/.test(value)
  );
}

const TAKES_USER = new RegExp(`^(${SETS_PASSWORD})$`);
const TAKES_SECRETS = /^(hash_password|encode|decode|encrypt_conf_value|decrypt_conf_value)$/;

/** Whether a word of a command is a secret, going by the words before it. */
export function isSecretWord(words: readonly string[], index: number): boolean {
  const [previous = '', word = ''] = [words[index - 1], words[index]];
  if (word.startsWith('--')) return false;
  if (/^--?[\w-]+$/.test(previous) && isSecretName(previous)) return true;
  if (/^(-u|--user)$/.test(previous)) return word.includes(':');
  const before = words.slice(0, index).filter((each) => !each.startsWith('-'));
  return (
    before.slice(0, -1).some((each) => TAKES_USER.test(each)) ||
    (words[0] === 'rabbitmqctl' && before.some((each) => TAKES_SECRETS.test(each)))
  );
}
