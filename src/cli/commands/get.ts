import { rowToJson } from '../../formats/json/rows.js'
import { type LiveEntry, requireLive } from '../../repo/entry.js'
import { RECORD_FORMS, recordIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { metaRow, recordsLayout, shownJson } from '../output/records.js'
import type { Context, Define } from '../runtime/context.js'
import { keyIn } from '../runtime/query.js'
import { readRepo } from '../runtime/sources.js'

export const define: Define = (command, context) => {
  describeCommand(command, 'print one record as JSON', [
    'get app.bsky.actor.profile self',
    'get app.bsky.actor.profile/self --meta --db alice.car',
  ])
    .argument('<record...>', RECORD_FORMS)
    .option('--meta', 'print its row: the record with its CID, version and times')
  sourceOptions(command).action(async (words: string[], flags: SourceFlags & { meta?: boolean }) => {
    const { out } = context
    const entry = await getRecord(context, words, flags)
    if (out.chosen && (out.format === 'tsv' || out.format === 'csv')) {
      return out.all(recordsLayout(undefined, flags.meta), [metaRow(entry)])
    }
    const json = flags.meta ? rowToJson(metaRow(entry)) : shownJson(out, entry)
    out.write(`${out.isForPerson ? out.screen.json(json) : json}\n`)
  })
}

export function getRecord(context: Context, words: string[], flags: SourceFlags = {}): Promise<LiveEntry> {
  const record = recordIn(words)
  return readRepo(context, { ...flags, lazy: true }, async (source) => {
    const key = await keyIn(source, record)
    return requireLive(key, (await source.get([key])).at(0))
  })
}
