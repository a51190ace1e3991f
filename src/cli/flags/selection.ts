import type { Command } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { formatMoment, parseMoment } from '../../base/time.js'
import { withFixedDates } from '../../repo/query/filter.js'
import type { Conditions } from '../../repo/write/batch.js'
import { checkSelection, type Selection } from '../../repo/write/bulk.js'
import type { Context } from '../runtime/context.js'
import { type ChangeFlags, changeOptions } from './changes.js'
import { filterOptions } from './filters.js'
import { conditionOptions } from './writes.js'

export type SelectionFlags = Omit<Selection, 'collection'> & Conditions & ChangeFlags

/** The flags of a command that takes named records, or a collection with filters. */
export function selectionOptions(command: Command): Command {
  return changeOptions(
    conditionOptions(filterOptions(command).option('--all', 'every record of the collection')),
  )
}

/** The selection if the words are a lone collection. Flags that would be ignored are refused. */
export function selectionIn(
  { shell }: Context,
  words: readonly string[],
  flags: SelectionFlags,
): Selection | undefined {
  const { where, grep, since, until, all, ifVersion, ifCid } = flags
  const filters = { where, grep, since, until, all }
  if (words.length !== 1 || words[0].includes('/')) {
    if (Object.values(filters).every((value) => value === undefined)) return undefined
    throw new RepobaseError('usage', 'filters and --all go with a collection alone, not with named records')
  }
  const selection = { ...filters, collection: words[0] }
  checkSelection(selection)
  if (ifVersion === undefined && ifCid === undefined) return withFixedDates(selection, shell.clock())
  throw new RepobaseError(
    'usage',
    '--if-version and --if-cid go with named records, not with a whole collection',
  )
}

/** The cutoffs as dates, to follow "records"; empty if there are none. */
export function describePeriod({ shell }: Context, { since, until }: Selection): string {
  const bounds = Object.entries({ since, before: until }).flatMap(([word, when]) =>
    when === undefined ? [] : `${word} ${formatMoment(parseMoment(when, shell.clock()))}`,
  )
  return bounds.length > 0 ? ` made ${bounds.join(' and ')}` : ''
}

/** Tells the cutoffs where rows take the place of the sentence that would. */
export function notePeriod({ out }: Context, { dryRun }: ChangeFlags, period: string): void {
  if (period && (dryRun || !out.isForPerson)) out.note(`Selected the records${period}.`)
}
