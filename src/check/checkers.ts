import type { CheckerClass } from './checker.js';
import { AlertChecker } from './checkers/alerts.js';
import { BackgroundChecker } from './checkers/background.js';
import { DamageChecker } from './checkers/damage.js';
import { DeclarationChecker } from './checkers/declarations.js';
import { ExpectationChecker } from './checkers/expectations.js';
import { FigureChecker } from './checkers/figures.js';
import { HealthChecker } from './checkers/health.js';
import { OutcomeChecker } from './checkers/outcomes.js';
import { ProgramChecker } from './checkers/programs.js';
import { RunChecker } from './checkers/run.js';
import { ServiceChecker } from './checkers/services.js';
import { TinyLogChecker } from './checkers/tiny-logs.js';
import { TraceChecker } from './checkers/traces.js';
import { WorkloadChecker } from './checkers/workload.js';

/** They take each event in this order, and a result lists their checks in it. */
export const CHECKERS: readonly CheckerClass[] = [
  FigureChecker,
  ExpectationChecker,
  TraceChecker,
  DeclarationChecker,
  BackgroundChecker,
  OutcomeChecker,
  DamageChecker,
  HealthChecker,
  ProgramChecker,
  WorkloadChecker,
  ServiceChecker,
  AlertChecker,
  TinyLogChecker,
  RunChecker,
];
