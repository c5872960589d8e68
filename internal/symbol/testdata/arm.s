	.arch armv7-a
	.syntax unified
	.text
	.arm
	.globl in_arm
	.type in_arm, %function
in_arm:
	bl imported(PLT)
	bl addressed(PLT)
	bx lr
	.word 0
	.size in_arm, . - in_arm

	.thumb
	.globl in_thumb
	.type in_thumb, %function
in_thumb:
	nop
	bx lr
	.size in_thumb, . - in_thumb
