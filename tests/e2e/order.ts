/**
 * These start nothing on the Docker engine, and need no image but the host's and the default broker's. So they run
 * while the other images are built.
 */
export const EARLY = ['kubernetes', 'commands', 'compose-config'];

/** Then the longest come first, so that the short ones let both workers end together. */
export const ORDER = [
  ...EARLY,
  'faults',
  'game-day',
  'failover',
  'red-night',
  'services',
  'migration',
  'way-back',
  'reuse',
  'rehearse',
  'protocols',
  'shipped',
  'decide',
  'clients',
  'recovery',
  'can-fail',
  'clean-up',
  'move',
  'durability',
  'package',
  'library',
  'failures',
  'first-boot',
  'engines',
  'since',
];
