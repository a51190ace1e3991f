import type { Command } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { withFixedDates } from '../../repo/query/filter.js'
import type { Conditions } from '../../repo/write/batch.js'
import { checkSelection, type Selection } from '../../repo/write/selection.js'
import type { Context } from '../runtime/context.js'
import { isPiped } from './arguments.js'
import { type ChangeFlags, changeOptions } from './changes.js'
import { type FilterFlags, filterOptions, filtersOf } from './filters.js'

export type SelectionFlags = FilterFlags & Conditions & ChangeFlags & { all?: boolean }

/** The flags of a command that takes named records, or a collection with filters. */
export function selectionOptions(command: Command): Command {
  return changeOptions(filterOptions(command).option('--all', 'every record of the collection'))
}

/** The selection if the words are a lone collection. Flags that would be ignored are refused. */
export async function selectionIn(
  context: Context,
  words: readonly string[],
  flags: SelectionFlags,
): Promise<Selection | undefined> {
  const { where, not, grep, since, until, except, all, ifVersion, ifCid } = flags
  if (words.includes('-') && !isPiped(words)) {
    throw new RepobaseError('usage', '- stands alone, for a list of records on standard input')
  }
  const isCollection = words.length === 1 && !words[0].includes('/') && !isPiped(words)
  if (!isCollection && [where, not, grep, since, until, except, all].some((flag) => flag !== undefined)) {
    throw new RepobaseError('usage', 'filters and --all go with a collection alone, not with named records')
  }
  const selection = isCollection && { ...(await filtersOf(context, flags)), all, collection: words[0] }
  if (selection) checkSelection(selection)
  if ((selection || isPiped(words)) && (ifVersion !== undefined || ifCid !== undefined)) {
    throw new RepobaseError(
      'usage',
      '--if-version and --if-cid go with named records, not with a whole collection or list',
    )
  }
  return selection ? withFixedDates(selection, context.shell.clock()) : undefined
}
