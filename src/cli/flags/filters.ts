import type { Command } from 'commander'
import { refuse } from '../../base/errors.js'
import { compileFilters, type Filters } from '../../repo/query/filter.js'
import type { NamedRecord } from '../../repo/query/names.js'
import type { Context } from '../runtime/context.js'
import { readListed } from './arguments.js'
import { once, repeated, wholeNumber } from './values.js'

export type FilterFlags = Omit<Filters, 'except' | 'match'> & { except?: string[] }

export function filterOptions(command: Command): Command {
  return command
    .option(
      '--where <test>',
      "'PATH OP VALUE' with = != < <= > >= or ~ (contains), or a bare PATH; repeatable",
      repeated,
    )
    .option('--not <test>', 'leave out what --where would match; repeatable', repeated)
    .option('--grep <text>', 'one of its strings contains this text; repeatable', repeated)
    .option('-i, --ignore-case', 'for --grep and ~')
    .option('--since <when>', 'made at or after this date (UTC) or age, like 2024-01-31, 30d or 6mo', once)
    .option('--until <when>', 'made before this date or age', once)
    .option('--except <file>', 'leave out the records that this file names, one to a line', repeated)
}

/** The filters, with their keep lists read. A bad one is refused before any store is opened. */
export async function filtersOf(context: Context, flags: FilterFlags): Promise<Filters> {
  const { where, not, grep, ignoreCase, since, until } = flags
  const lists: NamedRecord[][] = []
  for (const file of flags.except ?? []) {
    const records = await readListed(context, file)
    if (records.length === 0) refuse(`${file} names no record, so it would protect nothing`)
    lists.push(records)
  }
  const filters = { where, not, grep, ignoreCase, since, until, except: flags.except && lists.flat() }
  compileFilters(filters)
  return filters
}

export function pagingOptions(command: Command): Command {
  return command
    .option('--limit <n>', 'at most this many; 0 for all', wholeNumber)
    .option('--after <key>', 'start past this key')
    .option('--reverse', 'last key first')
}
