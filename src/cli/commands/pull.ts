import { Option } from 'commander'
import { RepobaseError } from '../../base/errors.js'
import { pull, type PullOptions, type RepoOpener } from '../../pds/pull.js'
import { type ChangeFlags, changeOptions, type SideFlags, sideOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption, isFile, LIKE_A_FILE } from '../flags/many.js'
import { type NetworkFlags, networkOf, networkOptions } from '../flags/network.js'
import { noteTransfer } from '../output/blobs.js'
import { showCounts } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { runImport } from '../runtime/import-flow.js'
import { announce } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = NetworkFlags &
  SideFlags &
  ChangeFlags &
  AllFlag & { each?: boolean } & Pick<PullOptions, 'blobs' | 'full' | 'salvage'>

export const define: Define = (command, context) => {
  describeCommand(
    command,
    "download what is new in an account's repo, and verify it",
    ['pull alice.example.com', 'pull --blobs', 'pull --theirs', 'pull --each accounts.txt', 'pull -A'],
    'Local edits survive, and later pulls remember the account and the servers. Only a deactivated account needs a login, with the password in ATP_PASSWORD.',
  ).argument('[account...]', "a handle or a DID; the repo's own unless given")
  allReposOption(command, ['each', 'replace'])
    .addOption(
      new Option(
        '--each',
        'take accounts or files that list them, each into the namespace named by its DID',
      ).conflicts('replace'),
    )
    .option('--blobs', 'also fetch the images and other media that the store lacks; exit 1 if one fails')
    .option('--full', 'download everything, not only what is new')
    .option('--salvage', 'take what can be proven from a repo that the server holds damaged')
  networkOptions(command).option('--no-pds', 'forget the server that an earlier --pds named')
  changeOptions(sideOptions(command)).action(async (accounts: string[], flags: Flags) => {
    const options: PullOptions = {
      ...networkOf(context, flags),
      blobs: flags.blobs,
      full: flags.full,
      salvage: flags.salvage,
      onDownload: (download) => announce(context, download),
      onRememberedServer: (server, home) =>
        context.out.note(
          `Asking ${server}, remembered from an earlier pull. The account's own PDS is ${home}; --no-pds goes back to it.`,
        ),
    }
    if (flags.each || flags.allRepos) {
      return (await import('../many/pull.js')).pullMany(context, accounts, flags, options)
    }
    if (accounts.length > 1 || accounts.some((word) => LIKE_A_FILE.test(word) && isFile(word))) {
      throw new RepobaseError('usage', 'to pull several accounts, or a list of them, add --each')
    }
    const account = accounts.at(0)
    const password = context.env('ATP_PASSWORD')
    const summary = await runImport(context, flags, account ?? 'its account', (run) =>
      pull(openerFor(context, run.dryRun), { ...options, ...run, account, password }),
    )
    if (!summary) return
    const { did, rev, downloaded, blobs } = summary
    if (blobs?.failed.length) context.status = 1
    showCounts(context, summary, downloaded ? `Pulled ${did}` : `Already at rev ${rev}`, {
      did,
      rev,
      downloaded,
      blobs,
    })
    if (blobs) noteTransfer(context.out, blobs, 'Fetched')
  })
}

function openerFor(context: Context, dryRun = false): RepoOpener {
  return (purpose, work) => writeRepo(context, { access: 'load', dryRun: dryRun || purpose === 'read' }, work)
}
