import { RepobaseError } from '../../base/errors.js'
import { readAccountList } from '../../formats/account-list/reader.js'
import { describeFailure } from '../../pds/blobs/transfer.js'
import { pullAll, pullEach, type PullEachOptions } from '../../pds/many/pull-each.js'
import type { PullSummary } from '../../pds/pull.js'
import { attempt, type Outcome } from '../../repo/many/outcomes.js'
import type { ChangeFlags, SideFlags } from '../flags/changes.js'
import { type AllFlag, isFile, LIKE_A_FILE } from '../flags/many.js'
import type { Context } from '../runtime/context.js'
import { noteFailure } from './failures.js'
import { runIntake } from './intake.js'

type Flags = AllFlag & SideFlags & ChangeFlags

export async function pullMany(
  context: Context,
  words: string[],
  flags: Flags,
  pulling: PullEachOptions,
): Promise<void> {
  if (flags.allRepos && words.length > 0) {
    throw new RepobaseError('usage', '-A pulls the repos that the store has; name others with --each')
  }
  if (!flags.allRepos && words.length === 0) {
    throw new RepobaseError('usage', '--each needs accounts, a file that lists them, or - for standard input')
  }
  const accounts = await accountsIn(context, words)
  await runIntake<PullSummary>(context, flags, {
    flag: flags.allRepos ? '-A' : '--each',
    access: flags.allRepos ? 'write' : 'create',
    verb: 'Pulled',
    more: ({ rev, downloaded, blobs }) => ({ rev, downloaded, blobs }),
    run(kv, shared) {
      const onOutcome = (outcome: Outcome<PullSummary>): void => {
        noteLostBlobs(context, outcome)
        shared.onOutcome(outcome)
      }
      // The progress counts repos, not the records of each.
      const options = { ...pulling, ...shared, onOutcome, onProgress: undefined }
      return flags.allRepos ? pullAll(kv, options) : pullEach(kv, accounts, options)
    },
  })
}

/** A list that cannot be read stops no other. */
async function accountsIn(context: Context, words: string[]): Promise<string[]> {
  const read = async (word: string): Promise<string[]> =>
    isList(word) ? readAccountList(...(await context.read(word))) : [word]
  if (words.length === 1) return read(words[0])
  const accounts: string[][] = []
  for (const word of words) {
    const outcome = await attempt({ name: word, did: null }, () => read(word))
    noteFailure(context, outcome)
    accounts.push(outcome.result ?? [])
  }
  return accounts.flat()
}

function isList(word: string): boolean {
  return LIKE_A_FILE.test(word) || isFile(word)
}

function noteLostBlobs(context: Context, { name, result }: Outcome<PullSummary>): void {
  for (const failure of result?.blobs?.failed ?? []) {
    context.status = 1
    context.out.error(`${name}: the blob ${describeFailure(failure)}`)
  }
}
