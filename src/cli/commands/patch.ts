import { counted, firstFew } from '../../base/wording.js'
import { Batch, type Conditions } from '../../repo/write/batch.js'
import { patchWhere } from '../../repo/write/bulk.js'
import { readJsonValue, RECORD_FORMS, recordIn, splitValue } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import {
  describePeriod,
  notePeriod,
  type SelectionFlags,
  selectionIn,
  selectionOptions,
} from '../flags/selection.js'
import { type CheckFlags, checkOptions, checksOf, fileOption } from '../flags/writes.js'
import { runChange, showWritten, WRITTEN, writtenRow, type WrittenRow } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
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
  checkOptions(selectionOptions(fileOption(command))).action(async (words: string[], flags: Flags) => {
    const { out } = context
    const [name, value] = splitValue(words)
    const selection = selectionIn(context, name, flags)
    const one = selection ? undefined : recordIn(name)
    const record = await readJsonValue(context, value, flags.file)
    const checks = await checksOf(flags)

    if (one) {
      const batch = new Batch(
        [{ action: 'patch', ...one, record, ifVersion: flags.ifVersion, ifCid: flags.ifCid }],
        checks,
      )
      const result = await writeRepo(context, flags, (repo) =>
        runChange(context, flags, {}, (run) => repo.apply(batch, run)),
      )
      return result && showWritten(context, 'Patched', result.changes[0])
    }

    const rows: WrittenRow[] = []
    const period = describePeriod(context, selection!)
    const deed = ({ updated }: { updated: number }): string =>
      `patch ${counted(updated, 'record')} of ${name[0]}${period}`
    const summary = await writeRepo(context, flags, (repo) =>
      runChange(context, flags, { deed }, (run) =>
        patchWhere(repo, selection!, record, {
          ...checks,
          onDifferences: (page) => void rows.push(...page.map(writtenRow)),
          ...run,
        }),
      ),
    )
    notePeriod(context, flags, period)
    if (!summary) return
    const { skipped, updated } = summary
    if (skipped.length > 0) {
      out.note(
        `Left ${counted(skipped.length, 'odd record')} unchanged (verify says why): ${firstFew(skipped)}`,
      )
    }
    if (out.isForPerson) out.write(`Patched ${counted(updated, 'record')}${period}.\n`)
    else out.all(WRITTEN, rows)
  })
}
