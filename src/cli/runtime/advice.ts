import { messageOf, type Reason, RepobaseError } from '../../base/errors.js'

const NEXT_STEPS: Record<Reason, string> = {
  ambiguous_account: 'pick one with --did',
  ambiguous_kind: 'if it is a snapshot, name its kind with --from',
  blob_not_held: 'pull --blobs fetches those that records name, and blob put stores a file',
  changed_on_both_sides: 'choose a side with --ours or --theirs',
  changed_on_server: 'choose a side with pull --ours or pull --theirs, then push again',
  deleted: '"repobase restore" brings it back while history has it',
  empty_file: '--from ndjson reads it as no records',
  gaps: 'fill them with import BACKUP --fill-gaps, or sign with --allow-gaps',
  inactive_account: 'its owner can still pull it, with ATP_PASSWORD set',
  insecure_address: 'give --tls-cert and --tls-key, or --plaintext',
  invalid_key: 'keygen makes one',
  missing_store: 'make one with import, pull or put, or name another with --db',
  never_seen: '"repobase list" shows what is here',
  no_account:
    'pull the account by name, like "pull alice.example.com", or run init --did; -A pulls every repo of the store',
  no_did: 'give --did, or run init --did',
  no_filter: 'name a record, or choose some with --where, --grep, --since, --until or --all',
  no_gaps: 'gaps come from import --salvage',
  no_namespace: '"repobase namespaces" lists them',
  no_record_files: "a folder of CARs, or a PDS's data folder, is for verify, info, import --each and -A",
  not_deleted: '"repobase undo" takes an edit back, and --overwrite replaces the record',
  not_in_history: '--source takes it from a backup',
  only_exceptions: 'add --all if it is',
  older_snapshot: '--replace resets the repo to it',
  other_account: '--replace resets the repo to it, and -n NAME keeps both',
  other_namespace: 'name one with -n, or all with -A where the command takes it',
  pds_rules: '--no-validate stores it as it is',
  refused_writes: 'fix or undo that, then push again; if a schema is out of date, add --no-validate',
  repo_key: 'use put or delete, or add --force',
  salvageable: '--salvage takes what can be proven, and verify lists every fault',
  target_exists: '--force replaces it',
  unknown_format: 'name the format with --as',
  unnamed_account: 'if they are all of one account, name it with --did',
  unsaved_blobs: 'push again, or add --no-save-blobs to let them go',
  unsigned: 'give --signing-key (keygen makes one)',
}

/** The library's message, then what to do about it on the command line. */
export function withNextStep(error: unknown): string {
  const reason = error instanceof RepobaseError ? error.reason : undefined
  return reason ? `${messageOf(error)}\n${NEXT_STEPS[reason]}` : messageOf(error)
}
