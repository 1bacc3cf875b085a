// The files of a run's folder.
export const HISTORY_FILE = 'history.jsonl';
export const SCENARIO_FILE = 'scenario.yaml';
export const RESULT_FILE = 'result.json';
export const LAB_LOG_FILE = 'lab.log';
