import { hasCode } from '../../base/errors.js'
import { isLive } from '../../repo/entry.js'
import { checkFullName } from '../../repo/query/collections.js'
import { Batch, type Conditions, type RecordWrite } from '../../repo/write/batch.js'
import { readJsonValue, RECORD_FORMS, recordIn, splitValue } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import {
  type CheckFlags,
  checkOptions,
  checksOf,
  conditionOptions,
  fileOption,
  ttlOption,
} from '../flags/writes.js'
import { showWritten } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { readHistory, writeRepo } from '../runtime/stores.js'

export type PutFlags = CheckFlags & Conditions & { ttl?: number; file?: string }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'create or replace a record',
    [
      `put com.example.note hello '{"text":"hi"}' --ttl 1h`,
      'put app.bsky.actor.profile/self --file profile.json --if-version 7',
    ],
    'The JSON is an argument, a file or standard input. It is checked as a PDS would, and a missing $type is filled in. A record with a TTL stays local.',
  )
    .usage('[options] <record> [json]')
    .argument('<record...>', `${RECORD_FORMS}, then the JSON`)
  conditionOptions(ttlOption(fileOption(command))).option(
    '--if-absent',
    'only if there is no record; a tombstone counts as none',
  )
  checkOptions(command).action(async (words: string[], flags: PutFlags) => {
    const [name, value] = splitValue(words)
    await writeOne(context, flags, {
      action: 'put',
      ...recordIn(name),
      record: await readJsonValue(context, value, flags.file),
    })
  })
}

/** Checks one write before any store is opened, then makes and shows it. */
export async function writeOne(context: Context, flags: PutFlags, write: RecordWrite): Promise<void> {
  const { ttl, ifVersion, ifCid, ifAbsent } = flags
  if (flags.validate && !write.collection.includes('.')) await suggestFullName(context, write.collection)
  const batch = new Batch([{ ttl, ifVersion, ifCid, ifAbsent, ...write }], await checksOf(flags))
  const {
    changes: [change],
  } = await writeRepo(context, { access: write.action === 'update' ? 'write' : 'create' }, (repo) =>
    repo.apply(batch),
  )
  showWritten(context, isLive(change.before) ? 'Updated' : 'Created', change)
}

/** The write will be refused in any case, so a store that cannot be read only costs the suggestion. */
async function suggestFullName(context: Context, name: string): Promise<void> {
  await readHistory(context, (view) => checkFullName(view, name)).catch((error: unknown) => {
    if (hasCode(error, 'usage')) throw error
  })
}
