/// <reference types="node" preserve="true" />

export { type ErrorCode, type Reason, RepobaseError } from './base/errors.js'
export { LIMITS } from './base/limits.js'

export { cidOf } from './atproto/cid.js'
export type { Signer } from './atproto/commit.js'
export { decodeRecord, type Json, type JsonObject } from './atproto/value/decode.js'
export { encodeRecord } from './atproto/value/encode.js'
export type { Fault, Gap } from './atproto/fault.js'
export { type Curve, generateKey, readSigningKey, type SigningKey } from './atproto/signing-keys.js'
export { BUILT_IN_LEXICONS, compileLexicons, type Lexicons } from './atproto/lexicon/lexicons.js'

export type { AccessPolicy } from './kv/drivers/memory/heat.js'
export type { Kv } from './kv/kv.js'
export { connectKv, type ConnectOptions, openKv, type OpenOptions } from './kv/open.js'
export type { ReadTransaction, WriteTransaction } from './kv/transaction.js'
export type { Entry, KvStore, PutOptions, PutResult, ScanOptions, Write } from './kv/types.js'

export type { Conditions, RecordWrite } from './repo/write/batch.js'
export { deleteWhere, patchWhere, type Selection } from './repo/write/bulk.js'
export type { ChangeOptions, ChangeSummary } from './repo/write/change-set.js'
export type { Change, Counts, Difference } from './repo/change.js'
export { compact } from './repo/history/compact.js'
export type { Facts, LiveEntry, RepoEntry } from './repo/entry.js'
export { fieldPicker } from './repo/query/fields.js'
export type { Filters } from './repo/query/filter.js'
export { fillGaps, openGaps } from './repo/upstream/gaps.js'
export { type ImportOptions, importSource } from './repo/upstream/import.js'
export { isTombstone, type RecordId, recordKey, splitKey, TOMBSTONE } from './repo/keys.js'
export { log } from './repo/history/log.js'
export { merge } from './repo/upstream/merge.js'
export type { StateBase } from './repo/substrate/state-base.js'
export {
  countRecords,
  listCollections,
  pendingEdits,
  type Query,
  queryRecords,
  queryTombstones,
} from './repo/query/query.js'
export { deleteKeys, putKey } from './repo/raw/guard.js'
export { dropNamespace, listNamespaces, type NamespaceStats } from './repo/raw/namespaces.js'
export { countKeys, scanKeys } from './repo/raw/scan.js'
export { RepoBase, type RepoRecord } from './repo/repo-base.js'
export type { Head, Source } from './repo/source.js'
export { restore } from './repo/history/restore.js'
export { undo } from './repo/history/undo.js'
export type { RepoView } from './repo/view.js'

export { listBlobs } from './repo/blobs/references.js'
export { countBy, type CountQuery, type CountRow, Tally } from './inspect/count/tally.js'
export { sql, SqlQuery, type SqlRow, type SqlValue } from './inspect/sql/query.js'
export { diff } from './inspect/diff.js'
export { type ExportOptions, exportSource } from './formats/export.js'
export { type DiffStat, diffStat } from './inspect/diff-stat.js'
export { type Info, infoOf } from './inspect/info.js'
export { fieldChanges } from './inspect/field-diff.js'
export { loadLexicons } from './formats/lexicons/reader.js'
export { openSnapshot, type SnapshotOptions, withSource } from './formats/open.js'
export type { Snapshot } from './formats/snapshot.js'
export { rootOf, walkTree } from './inspect/tree.js'
export { type Verdict, verify } from './inspect/verify.js'
export { readWrites } from './formats/writes/reader.js'

export type { PushPlan } from './pds/push/plan.js'
export { pull, type PullOptions } from './pds/pull.js'
export { push, type PushOptions } from './pds/push/push.js'
