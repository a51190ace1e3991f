import { counted } from '../../base/wording.js'
import { checkFullNames } from '../../repo/query/collections.js'
import type { NamedRecord } from '../../repo/query/names.js'
import { Batch, type Conditions } from '../../repo/write/batch.js'
import { patchWhere } from '../../repo/write/bulk.js'
import { checkPatch } from '../../repo/write/patch.js'
import { readJsonValue, RECORD_FORMS, recordIn, splitValue } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type SelectionFlags, selectionIn, selectionOptions } from '../flags/selection.js'
import { type CheckFlags, checkOptions, checksOf, conditionOptions, fileOption } from '../flags/writes.js'
import { runBulk } from '../runtime/bulk.js'
import { runChange, showWritten, WRITTEN, writtenRow } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = SelectionFlags & CheckFlags & Conditions & { file?: string }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'change fields of one record, or of many',
    [
      `patch app.bsky.actor.profile self '{"description":"New bio"}'`,
      `patch app.bsky.feed.post '{"langs":["en"]}' --where langs=en-US --dry-run`,
    ],
    'The JSON is a merge patch: objects merge, null removes a field, and anything else replaces it.',
  )
    .usage('[options] <record | collection> [json]')
    .argument('<record...>', `${RECORD_FORMS}, or a COLLECTION with filters; then the JSON`)
  checkOptions(conditionOptions(selectionOptions(fileOption(command)))).action(
    async (words: string[], flags: Flags) => {
      const [name, value] = splitValue(words)
      const selection = await selectionIn(context, name, flags)
      if (!selection) return patchOne(context, recordIn(name), value, flags)
      const patch = checkPatch(await readJsonValue(context, value, flags.file))
      const checks = await checksOf(flags)
      await runBulk(context, flags, {
        verb: 'patch',
        selection,
        layout: WRITTEN,
        rowOf: writtenRow,
        run: (repo, options) => patchWhere(repo, selection, patch, { ...checks, ...options }),
        skipped: (count) => `Left ${counted(count, 'odd record')} unchanged (verify says why)`,
      })
    },
  )
}

async function patchOne(
  context: Context,
  named: NamedRecord,
  value: string | undefined,
  flags: Flags,
): Promise<void> {
  const { ifVersion, ifCid } = flags
  const record = await readJsonValue(context, value, flags.file)
  const batch = new Batch([{ action: 'patch', ...named, record, ifVersion, ifCid }], await checksOf(flags))
  const result = await writeRepo(context, flags, async (repo) => {
    await checkFullNames(repo, [named])
    return runChange(context, flags, {}, (run) => repo.apply(batch, run))
  })
  if (result) showWritten(context, 'Patched', result.changes[0])
}
