import { type Command, Option } from 'commander'
import type { Side } from '../../repo/upstream/follow.js'

export interface ChangeFlags {
  dryRun?: boolean
  yes?: boolean
}

export function changeOptions(command: Command, asks = true): Command {
  // A command that never asks still takes --yes, so that a script can pass it to all.
  return command
    .option('--dry-run', 'show what would change, and change nothing')
    .addOption(new Option('-y, --yes', 'go ahead without asking').hideHelp(!asks))
}

export interface SideFlags {
  ours?: boolean
  theirs?: boolean
  replace?: boolean
}

export function preferredSide(flags: SideFlags): Side | undefined {
  return (['ours', 'theirs'] as const).find((side) => flags[side])
}

export function sideOptions(command: Command): Command {
  return command
    .addOption(
      new Option('--ours', 'where both sides changed a record, keep the local edit').conflicts('theirs'),
    )
    .option('--theirs', 'where both sides changed a record, drop the local edit')
    .addOption(
      new Option('--replace', 'reset the content, DID and rev to the source').conflicts(['ours', 'theirs']),
    )
}
