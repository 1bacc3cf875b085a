// A throw-away authority and one server certificate. Node can sign and can read X.509, but cannot write it.
import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { isIPv4 } from 'node:net';

const DAY_MS = 86_400_000;

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const hex = (digits: string): Buffer => Buffer.from(digits, 'hex');
const sequence = (...parts: Buffer[]): Buffer => der(0x30, ...parts);
const TRUE = hex('0101ff');
/** Object identifiers, as DER has them. */
const OID = {
  ecdsaWithSha256: hex('06082a8648ce3d040302'),
  commonName: hex('0603550403'),
  subjectKeyId: hex('0603551d0e'),
  keyUsage: hex('0603551d0f'),
  altNames: hex('0603551d11'),
  basicConstraints: hex('0603551d13'),
  authorityKeyId: hex('0603551d23'),
  extendedKeyUsage: hex('0603551d25'),
  serverAuth: hex('06082b06010505070301'),
};
const USAGE = { signsCertificates: hex('03020204'), signs: hex('03020780') };

interface Party {
  readonly name: Buffer;
  readonly publicKey: Buffer;
  readonly keyId: Buffer;
  readonly privateKey: KeyObject;
}

function party(commonName: string): Party {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const publicKey = pair.publicKey.export({ type: 'spki', format: 'der' });
  const name = sequence(der(0x31, sequence(OID.commonName, der(0x0c, Buffer.from(commonName)))));
  return { name, publicKey, keyId: createHash('sha1').update(publicKey).digest(), privateKey: pair.privateKey };
}

function extension(oid: Buffer, value: Buffer, isCritical = false): Buffer {
  return sequence(oid, ...(isCritical ? [TRUE] : []), der(0x04, value));
}

/** RFC 5280 wants two digits for a year before 2050, and four from then on. */
function time(ms: number): Buffer {
  const digits = `${new Date(ms).toISOString().replace(/\D/g, '').slice(0, 14)}Z`;
  return digits < '2050' ? der(0x17, Buffer.from(digits.slice(2))) : der(0x18, Buffer.from(digits));
}

function certify(subject: Party, issuer: Party, extensions: Buffer[]): X509Certificate {
  const algorithm = sequence(OID.ecdsaWithSha256);
  const keyIds = [
    extension(OID.subjectKeyId, der(0x04, subject.keyId)),
    extension(OID.authorityKeyId, sequence(der(0x80, issuer.keyId))),
  ];
  const signed = sequence(
    der(0xa0, hex('020102')),
    der(0x02, hex('01'), randomBytes(15)),
    algorithm,
    issuer.name,
    // The clock of an engine in a VM may be behind.
    sequence(time(Date.now() - DAY_MS), time(Date.now() + 30 * DAY_MS)),
    subject.name,
    subject.publicKey,
    der(0xa3, sequence(...extensions, ...keyIds)),
  );
  const signature = der(0x03, hex('00'), sign('sha256', signed, issuer.privateKey));
  return new X509Certificate(sequence(signed, algorithm, signature));
}

export interface Certificates {
  readonly authority: X509Certificate;
  /** In PEM. */
  readonly server: { readonly cert: string; readonly key: string };
}

/** The authority's key is dropped here, so whoever trusts it trusts this one server. */
export function issueCertificates(hosts: readonly string[]): Certificates {
  const [authority, server] = [party('quorum-lab throw-away authority'), party(hosts[0] ?? '')];
  const names = hosts.map((host) =>
    isIPv4(host) ? der(0x87, Buffer.from(host.split('.').map(Number))) : der(0x82, Buffer.from(host)),
  );
  const cert = certify(server, authority, [
    extension(OID.keyUsage, USAGE.signs, true),
    extension(OID.extendedKeyUsage, sequence(OID.serverAuth)),
    extension(OID.altNames, sequence(...names)),
  ]);
  return {
    authority: certify(authority, authority, [
      extension(OID.basicConstraints, sequence(TRUE), true),
      extension(OID.keyUsage, USAGE.signsCertificates, true),
    ]),
    server: { cert: cert.toString(), key: server.privateKey.export({ type: 'pkcs8', format: 'pem' }).toString() },
  };
}
