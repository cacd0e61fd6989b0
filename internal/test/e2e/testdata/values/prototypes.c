// Each call prints what a tracer should show for it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
	setenv("VALUES_SET", "yes", 1);
	printf("{\"func\":\"getenv\",\"args\":{\"name\":\"VALUES_SET\"},\"ret\":\"%s\"}\n", getenv("VALUES_SET"));
	printf("{\"func\":\"getenv\",\"args\":{\"name\":\"VALUES_UNSET\"},\"ret\":%s}\n", getenv("VALUES_UNSET") ? "1" : "null");
	printf("{\"func\":\"strlen\",\"args\":{\"s\":\"VALUES_LENGTH\"},\"ret\":%zu}\n", strlen("VALUES_LENGTH"));
	printf("{\"func\":\"write\",\"args\":{\"fd\":-1,\"buf\":\"VALUES_\",\"count\":7},\"ret\":%zd}\n", write(-1, "VALUES_NOT", 7));
	return 0;
}
