# Aliases, labels and symbols without a size, as hand-written assembly has them.
	.text
	.macro func name, binding, size
	\binding \name
	.type \name, @function
	.size \name, \size
\name:
	.endm

	func weak_one, .weak, 16
	func local_one, .local, 16
	.skip 16

	func longer_but_local, .local, 16
	func global, .globl, 16
	.skip 16

	func __underscored_and_long, .globl, 16
	func plain, .globl, 16
	func plainer, .globl, 16
	.skip 16

	func sizeless_first, .globl, 0
	func sizeless_last, .local, 0
	.skip 16

first_label:
last_label:
	.skip 16

	.globl a_long_global_label
a_long_global_label:
	func sized, .local, 16
	.skip 16

	func ends_early, .globl, 8
	.skip 16

	func closing, .globl, 16
	.skip 16
