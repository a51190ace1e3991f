/**
 * Call before streaming many pages. If a collection is under way when the first ones are made, V8 takes
 * all later entries for long-lived, which in one run of five cost 70 MB. The flag slows the loading of
 * Node's own modules, so it is set late, and never by a quick command or by the library.
 */
export function expectManyPages(): void {
  process.getBuiltinModule('node:v8').setFlagsFromString('--no-allocation-site-pretenuring')
}
