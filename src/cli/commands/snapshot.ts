import { recordRow } from '../../formats/json/rows.js'
import { nestedJson } from '../../formats/nested/writer.js'
import { queryRecords } from '../../repo/query/query.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { recordsLayout, shownJson } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'print every record as {collection: {rkey: record}}',
    ['snapshot > records.json'],
    'Any format but json gives the rows of list.',
  )
  sourceOptions(command).action(async (flags: SourceFlags) => {
    const { out } = context
    await readRepo(context, flags, async (source) => {
      const pages = queryRecords(source)
      if (out.chosen && out.format !== 'json') await out.pages(recordsLayout(undefined), pages, recordRow)
      else for await (const piece of nestedJson(pages, (entry) => shownJson(out, entry))) out.write(piece)
    })
  })
}
